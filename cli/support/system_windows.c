// satu.manifest makes UTF-8 this program's code page, so arguments and the C library's paths are UTF-8.
#include "support/system.h"

#ifdef _WIN32
#include <errno.h>
#include <fcntl.h>
#include <io.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <windows.h>

#include <psapi.h> // After windows.h.

static HANDLE system_handle_of(FILE *stream) { return (HANDLE)_get_osfhandle(_fileno(stream)); }

static UINT system_usual_code_page;

// The console outlives the program.
static void system_restore_console(void) {
  (void)fflush(NULL);
  SetConsoleOutputCP(system_usual_code_page);
}

void cli_system_start(void) {
  FILE *const streams[] = {stdin, stdout, stderr};
  for (int i = 0; i < 3; i++) (void)_setmode(_fileno(streams[i]), _O_BINARY);
  DWORD mode;
  if (GetConsoleMode(system_handle_of(stderr), &mode))
    SetConsoleMode(system_handle_of(stderr), mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
  system_usual_code_page = GetConsoleOutputCP();
  if (SetConsoleOutputCP(CP_UTF8)) (void)atexit(system_restore_console);
}

uint64_t cli_now_ns(void) {
  LARGE_INTEGER ticks, per_second;
  QueryPerformanceCounter(&ticks);
  QueryPerformanceFrequency(&per_second);
  return (uint64_t)((double)ticks.QuadPart * 1e9 / (double)per_second.QuadPart);
}

double cli_peak_memory(void) {
  PROCESS_MEMORY_COUNTERS counters;
  return K32GetProcessMemoryInfo(GetCurrentProcess(), &counters, sizeof counters) ? (double)counters.PeakWorkingSetSize
                                                                                  : 0;
}

// ---- Files ----

static uint64_t system_join_halves(DWORD high, DWORD low) { return (uint64_t)high << 32 | low; }

static cli_file_facts system_facts(HANDLE handle) {
  BY_HANDLE_FILE_INFORMATION given;
  const DWORD type = GetFileType(handle);
  if (type != FILE_TYPE_DISK || !GetFileInformationByHandle(handle, &given))
    return (cli_file_facts){.exists = true, .is_pipe = type == FILE_TYPE_PIPE, .node = (uintptr_t)handle};
  const bool is_folder = given.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY;
  return (cli_file_facts){
      .exists = true,
      .is_regular = !is_folder,
      .is_folder = is_folder,
      .has_other_names = given.nNumberOfLinks > 1,
      .bytes = system_join_halves(given.nFileSizeHigh, given.nFileSizeLow),
      .device = given.dwVolumeSerialNumber,
      .node = system_join_halves(given.nFileIndexHigh, given.nFileIndexLow),
      .changed = system_join_halves(given.ftLastWriteTime.dwHighDateTime, given.ftLastWriteTime.dwLowDateTime)};
}

cli_file_facts cli_look_at(const char *path) {
  const HANDLE handle = CreateFileA(path, FILE_READ_ATTRIBUTES, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE,
                                    NULL, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, NULL);
  if (handle == INVALID_HANDLE_VALUE) return (cli_file_facts){.exists = false};
  const cli_file_facts facts = system_facts(handle);
  CloseHandle(handle);
  return facts;
}

cli_file_facts cli_look_at_stream(FILE *stream) { return system_facts(system_handle_of(stream)); }

// tmpfile would try the drive's root, which only administrators may write to.
static FILE *system_open_temporary(char path[MAX_PATH], const char *mode) {
  char folder[MAX_PATH + 1];
  errno = EIO;
  return GetTempPathA(sizeof folder, folder) && GetTempFileNameA(folder, "sat", 0, path) ? fopen(path, mode) : NULL;
}

FILE *cli_temporary_file(void) { return system_open_temporary((char[MAX_PATH]){0}, "w+bTD"); }

const void *cli_map_file(FILE *file, size_t bytes) {
  const HANDLE mapping = CreateFileMappingA(system_handle_of(file), NULL, PAGE_READONLY, 0, 0, NULL);
  const void *data = mapping ? MapViewOfFile(mapping, FILE_MAP_READ, 0, 0, bytes) : NULL;
  if (mapping) CloseHandle(mapping);
  return data;
}

char *cli_print_to_memory(void (*print)(FILE *stream, void *context), void *context, size_t *size) {
  FILE *stream = cli_temporary_file();
  if (!stream) return NULL;
  print(stream, context);
  *size = (size_t)_ftelli64(stream);
  char *data = fflush(stream) == 0 && !ferror(stream) ? calloc(*size + 1, 1) : NULL;
  rewind(stream);
  const bool whole = data && fread(data, 1, *size, stream) == *size;
  (void)fclose(stream);
  if (!whole) free(data);
  return whole ? data : NULL;
}

static char system_relay_path[MAX_PATH];

static void system_remove_relay(void) { (void)remove(system_relay_path); }

const char *cli_relay_pipe(FILE *pipe, const char *head, size_t size, bool as_file) {
  static char block[1 << 16];
  FILE *file = system_open_temporary(system_relay_path, "wbT");
  if (!file) return NULL;
  (void)atexit(system_remove_relay);
  bool whole = fwrite(head, 1, size, file) == size;
  while (whole && (size = fread(block, 1, sizeof block, pipe)) > 0) whole = fwrite(block, 1, size, file) == size;
  return fclose(file) == 0 && whole && !ferror(pipe) ? system_relay_path : NULL;
}

// ---- The terminal ----

bool cli_is_terminal(FILE *stream) { return GetConsoleMode(system_handle_of(stream), &(DWORD){0}); }

int cli_terminal_columns(void) {
  CONSOLE_SCREEN_BUFFER_INFO screen;
  return GetConsoleScreenBufferInfo(system_handle_of(stderr), &screen) ? screen.dwSize.X : 0;
}

// The console does the editing. Ctrl-Z ends the input.
char *cli_edit_line(const char *prompt) {
  enum { MOST_UNITS = 1 << 15, CONTROL_Z = 0x1a };
  static wchar_t wide[MOST_UNITS + 1];
  DWORD count;
  (void)fputs(prompt, stderr);
  if (!ReadConsoleW(system_handle_of(stdin), wide, MOST_UNITS, &count, NULL) || count == 0 || wide[0] == CONTROL_Z)
    return NULL;
  wide[count] = 0;
  wide[wcscspn(wide, L"\r\n")] = 0;
  const int capacity = 3 * (int)count + 1;
  char *line = calloc((size_t)capacity, 1);
  if (line) WideCharToMultiByte(CP_UTF8, 0, wide, -1, line, capacity, NULL, NULL);
  return line;
}

static void (*volatile system_handler)(int number);
static volatile bool system_catches_once;

static BOOL WINAPI system_on_interrupt(DWORD event) {
  void (*handler)(int number) = event == CTRL_C_EVENT || event == CTRL_BREAK_EVENT ? system_handler : NULL;
  if (handler && system_catches_once) system_handler = NULL;
  if (handler) handler(SIGINT);
  return handler != NULL;
}

void cli_catch_interrupts(cli_catch which, void (*handler)(int number)) {
  static bool installed;
  system_catches_once = which != CLI_EVERY_INTERRUPT;
  system_handler = handler;
  if (!installed) installed = SetConsoleCtrlHandler(system_on_interrupt, TRUE);
}

void cli_stop_catching(void) { system_handler = NULL; }
#endif
