// The call that needs a vendor's compiler, and those that onert itself has withdrawn.
#include "session.h"

NNFW_STATUS nnfw_codegen(nnfw_session *session, const char *target, NNFW_CODEGEN_PREF preference) {
  ONERT_ENTER(session, ONERT_IDLE);
  onert_report(session, "generating code needs an NPU vendor's compiler, which satu does not have");
  return NNFW_STATUS_ERROR;
}

NNFW_STATUS nnfw_apply_tensorinfo(nnfw_session *session, uint32_t index, nnfw_tensorinfo info) {
  return NNFW_STATUS_DEPRECATED_API;
}

NNFW_STATUS nnfw_set_op_backend(nnfw_session *session, const char *op, const char *backend) {
  return NNFW_STATUS_DEPRECATED_API;
}

NNFW_STATUS nnfw_prepare_pipeline(nnfw_session *session, const char *path) { return NNFW_STATUS_DEPRECATED_API; }

NNFW_STATUS nnfw_push_pipeline_input(nnfw_session *session, void *inputs, void *lengths) {
  return NNFW_STATUS_DEPRECATED_API;
}

NNFW_STATUS nnfw_pop_pipeline_output(nnfw_session *session, void *outputs) { return NNFW_STATUS_DEPRECATED_API; }
