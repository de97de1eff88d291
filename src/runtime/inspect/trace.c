// The Trace Event Format of Perfetto and chrome://tracing.
#include "runtime/run/session.h"

enum { TRACE_MOST_EVENTS = 1 << 18 }; // Per thread. Later ones are only counted.

// Steps can be planned again, so their text is copied.
typedef struct trace_event {
  char name[96], kernel[24];
  const char *backend;
  int subgraph, index;
  uint64_t start_ns, end_ns;
  struct trace_event *next;
} trace_event;

typedef struct {
  _Alignas(SATU_ALIGNMENT) satu_region region;
  trace_event *first, *last;
  uint64_t count;
} trace_thread;

struct satu_trace {
  bool on;
  uint64_t start_ns;
  int thread_count;
  trace_thread threads[];
};

bool satu_trace_is_on(const satu_trace *trace) { return trace && trace->on; }

void satu_trace_destroy(satu_trace *trace) {
  for (int i = 0; trace && i < trace->thread_count; i++) satu_region_free(&trace->threads[i].region);
  satu_free(trace);
}

satu_status satu_session_trace(satu_session *session, bool on, satu_error *err) {
  if (on) {
    const int threads = satu_pool_threads(session->pool);
    satu_trace *trace = satu_allocate_zeroed(sizeof *trace + (size_t)threads * sizeof(trace_thread));
    if (!trace) return satu_no_memory(err);
    trace->start_ns = satu_now_ns();
    trace->thread_count = threads;
    satu_trace_destroy(session->observer.trace);
    session->observer.trace = trace;
  }
  if (session->observer.trace) session->observer.trace->on = on;
  satu_observer_update(&session->observer);
  return SATU_OK;
}

satu_status satu_trace_add(satu_trace *trace, int thread, const satu_trace_span *span, satu_error *err) {
  trace_thread *own = &trace->threads[thread];
  if (own->count++ >= TRACE_MOST_EVENTS) return SATU_OK;
  trace_event *event = SATU_TAKE(&own->region, trace_event, 1);
  if (!event) return satu_no_memory(err);
  memcpy(event->name, span->name, strnlen(span->name, sizeof event->name - 1));
  memcpy(event->kernel, span->kernel, strnlen(span->kernel, sizeof event->kernel - 1));
  event->backend = span->backend;
  event->subgraph = span->node ? span->node->source_graph : SATU_NONE;
  event->index = span->node ? span->node->source_index : SATU_NONE;
  event->start_ns = span->start_ns - trace->start_ns;
  event->end_ns = span->end_ns - trace->start_ns;
  *(own->last ? &own->last->next : &own->first) = event;
  own->last = event;
  return SATU_OK;
}

static void trace_write_text(FILE *out, const char *key, const char *text) {
  (void)fprintf(out, "\"%s\":\"", key);
  satu_write_quoted(out, satu_string_of(text), false);
  (void)fputs("\",", out);
}

// In microseconds. "%f" would follow the locale.
static void trace_write_time(FILE *out, const char *key, uint64_t nanoseconds) {
  (void)fprintf(out, "\"%s\":%llu.%03u,", key, (unsigned long long)(nanoseconds / 1000),
                (unsigned)(nanoseconds % 1000));
}

static void trace_write_event(FILE *out, int thread, const trace_event *event) {
  (void)fprintf(out, ",\n{\"ph\":\"X\",\"pid\":0,\"tid\":%d,", thread);
  trace_write_text(out, "name", event->name);
  trace_write_text(out, "cat", event->backend);
  trace_write_time(out, "ts", event->start_ns);
  trace_write_time(out, "dur", event->end_ns - event->start_ns);
  (void)fputs("\"args\":{", out);
  trace_write_text(out, "backend", event->backend);
  trace_write_text(out, "kernel", event->kernel);
  (void)fprintf(out, "\"subgraph\":%d,\"operator\":%d}}", event->subgraph, event->index);
}

void satu_trace_write(const satu_trace *trace, FILE *out) {
  uint64_t dropped = 0;
  (void)fputs("{\"traceEvents\":[\n{\"ph\":\"M\",\"pid\":0,\"name\":\"process_name\",\"args\":{\"name\":\"satu\"}}",
              out);
  for (int i = 0; trace && i < trace->thread_count; i++) {
    for (const trace_event *event = trace->threads[i].first; event; event = event->next)
      trace_write_event(out, i, event);
    if (trace->threads[i].count > TRACE_MOST_EVENTS) dropped += trace->threads[i].count - TRACE_MOST_EVENTS;
  }
  (void)fprintf(out, "\n],\"displayTimeUnit\":\"ns\",\"otherData\":{\"dropped_events\":%llu}}\n",
                (unsigned long long)dropped);
}
