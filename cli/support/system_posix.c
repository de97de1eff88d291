#include "support/system.h"

#ifndef _WIN32
#include <editline/readline.h>
#include <errno.h>
#include <locale.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

void cli_system_start(void) {
  (void)setlocale(LC_CTYPE, "C.UTF-8");
  (void)signal(SIGXFSZ, SIG_IGN); // A write past the file size limit then fails, and its partial file is removed.
}

static uint64_t system_nanoseconds(struct timespec time) {
  return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

uint64_t cli_now_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return system_nanoseconds(now);
}

// getrusage would count the parent's memory too.
double cli_peak_memory(void) {
  FILE *status = fopen("/proc/self/status", "r");
  if (!status) return 0;
  const char field[] = "VmHWM:";
  double kibibytes = 0;
  for (char line[256]; fgets(line, sizeof line, status);)
    if (strncmp(line, field, strlen(field)) == 0) kibibytes = strtod(line + strlen(field), NULL);
  (void)fclose(status);
  return kibibytes * 1024;
}

// ---- Files ----

static cli_file_facts system_facts(int result, const struct stat *given) {
  if (result != 0) return (cli_file_facts){.exists = false};
#ifdef __APPLE__
  const struct timespec changed = given->st_mtimespec;
#else
  const struct timespec changed = given->st_mtim;
#endif
  return (cli_file_facts){.exists = true,
                          .is_regular = S_ISREG(given->st_mode),
                          .is_folder = S_ISDIR(given->st_mode),
                          .is_pipe = S_ISFIFO(given->st_mode),
                          .has_other_names = given->st_nlink > 1,
                          .bytes = (uint64_t)given->st_size,
                          .device = (uint64_t)given->st_dev,
                          .node = given->st_ino,
                          .changed = system_nanoseconds(changed)};
}

cli_file_facts cli_look_at(const char *path) {
  struct stat given;
  return system_facts(stat(path, &given), &given);
}

cli_file_facts cli_look_at_stream(FILE *stream) {
  struct stat given;
  return system_facts(fstat(fileno(stream), &given), &given);
}

FILE *cli_temporary_file(void) { return tmpfile(); }

const void *cli_map_file(FILE *file, size_t bytes) {
  const void *data = mmap(NULL, bytes, PROT_READ, MAP_SHARED, fileno(file), 0);
  return data == MAP_FAILED ? NULL : data;
}

char *cli_print_to_memory(void (*print)(FILE *stream, void *context), void *context, size_t *size) {
  char *data = NULL;
  FILE *stream = open_memstream(&data, size);
  if (!stream) return NULL;
  print(stream, context);
  const bool written = !ferror(stream);
  if (fclose(stream) == 0 && written) return data;
  free(data);
  return NULL;
}

// These last until the program ends.
static struct {
  const char *head;
  size_t size;
  int from, to;
  char path[32];
} system_relay;

static bool system_relay_write(const char *data, size_t size) {
  for (ssize_t written; size > 0; data += written, size -= (size_t)written)
    if ((written = write(system_relay.to, data, size)) < 0) return false;
  return true;
}

static bool system_relay_copy(void) {
  static char block[1 << 16];
  ssize_t size = 0;
  bool whole = system_relay_write(system_relay.head, system_relay.size);
  while (whole && (size = read(system_relay.from, block, sizeof block)) > 0)
    whole = system_relay_write(block, (size_t)size);
  return whole && size == 0;
}

static void *system_relay_main(void *unused) {
  system_relay_copy();
  close(system_relay.to);
  return NULL;
}

// Gives the descriptor from which to read, or -1. A thread passes a pipe on through a new one.
static int system_relay_start(bool as_file) {
  if (as_file) {
    FILE *file = tmpfile();
    system_relay.to = file ? fileno(file) : -1;
    return file && system_relay_copy() && lseek(system_relay.to, 0, SEEK_SET) == 0 ? system_relay.to : -1;
  }
  int ends[2];
  pthread_t thread;
  if (pipe(ends) != 0) return -1;
  system_relay.to = ends[1];
  errno = pthread_create(&thread, NULL, system_relay_main, NULL);
  if (errno != 0) return -1;
  pthread_detach(thread);
  return ends[0];
}

const char *cli_relay_pipe(FILE *pipe, const char *head, size_t size, bool as_file) {
  system_relay.head = head;
  system_relay.size = size;
  system_relay.from = fileno(pipe);
  const int descriptor = system_relay_start(as_file);
  if (descriptor < 0) return NULL;
  (void)snprintf(system_relay.path, sizeof system_relay.path, "/dev/fd/%d", descriptor);
  return system_relay.path;
}

// ---- The terminal ----

bool cli_is_terminal(FILE *stream) { return isatty(fileno(stream)); }

int cli_terminal_columns(void) {
  struct winsize size;
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}

char *cli_edit_line(const char *prompt) {
  rl_outstream = stderr;
  char *line = readline(prompt);
  if (line && *line) add_history(line);
  return line;
}

static struct sigaction system_usual_interrupt;

void cli_catch_interrupts(cli_catch which, void (*handler)(int number)) {
  const unsigned flags =
      (which == CLI_EVERY_INTERRUPT ? 0 : SA_RESETHAND) | (which == CLI_FIRST_INTERRUPT ? 0 : SA_RESTART);
  const struct sigaction action = {.sa_handler = handler, .sa_flags = (int)flags};
  sigaction(SIGINT, &action, &system_usual_interrupt);
  if (which == CLI_FIRST_STOP) sigaction(SIGTERM, &action, NULL);
}

void cli_stop_catching(void) { sigaction(SIGINT, &system_usual_interrupt, NULL); }
#endif
