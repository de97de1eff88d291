// Expands SATU_ROW(id, name, code, methods, arity, fields, runs) for every operator, then undefines it.
#define SATU_OP(id, methods, arity, fields, runs) SATU_ROW(id, #id, SATU_CODE_##id, methods, (arity), (fields), runs)
#define SATU_CUSTOM_OP(id, name, methods, arity, fields, runs) \
  SATU_ROW(id, name, SATU_CODE_CUSTOM, methods, (arity), (fields), runs)
#define SATU_INTERNAL_OP(id, methods, arity, fields, runs) \
  SATU_ROW(id, #id, SATU_NO_CODE, methods, (arity), (fields), runs)
#define SATU_ALIASED_OP(id, methods, arity, fields, runs) \
  SATU_ROW(id, #id, SATU_NO_CODE, methods, (arity), (fields), runs)
#define SATU_FORM_OP(id, code, methods, arity, fields, runs) \
  SATU_ROW(id, #code, SATU_CODE_##code, methods, (arity), (fields), runs)
// ARG_MAX is also a macro of <limits.h> on macOS, musl and newlib.
#pragma push_macro("ARG_MAX")
#undef ARG_MAX
#include "ops/ops.def"
#pragma pop_macro("ARG_MAX")
#undef SATU_ALIASED_OP
#undef SATU_FORM_OP
#undef SATU_OP
#undef SATU_CUSTOM_OP
#undef SATU_INTERNAL_OP
#undef SATU_ROW
