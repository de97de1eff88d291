// A record describes a struct to a host that works for a board, where size_t, pointers and enums are narrower. With it
// export-c prints an operator's parameters member by member, and `inspect --target` counts their bytes on the board.
//
//   typedef struct {
//     size_t batch, channels;
//     satu_window_axis y, x;
//   } pool_params;
//   SATU_RECORD(pool_params, SATU_OF(size_t, batch, channels), SATU_OF(satu_window_axis, y, x));
//
// A record lists every member in order, an array by the type of its elements. Each of those types has a record too.
#ifndef SATU_BASE_RECORD_H
#define SATU_BASE_RECORD_H

#include "base/arith.h"
#include "satu/satu.h"

typedef struct satu_record satu_record;

#if SATU_ON_HOST
typedef enum {
  SATU_RECORD_SIGNED,
  SATU_RECORD_UNSIGNED,
  SATU_RECORD_SIZE,
  SATU_RECORD_ENUM, // Its values fit in a byte.
  SATU_RECORD_REAL,
  SATU_RECORD_STRUCT,
  SATU_RECORD_OPAQUE, // It holds pointers, so only its size is known.
} satu_record_kind;

typedef struct {
  const char *name;
  const satu_record *(*type)(void);
  size_t offset, bytes;
} satu_member;

struct satu_record {
  const char *name;
  satu_record_kind kind;
  size_t bytes;
  size_t board_bytes; // On a 32-bit board. Those of a struct follow from its members.
  const satu_member *members;
  size_t member_count;
  satu_member flexible; // The array of any length that ends a struct. Its type is NULL if there is none.
};

#define SATU_RECORD_OF(type) satu_record_of_##type()

// A function, so that the members can name the struct as `owner`, and so that a record costs nothing where unused.
#define SATU_DEFINE_RECORD(function, type, members, ...)                                                        \
  static inline const satu_record *function(void) {                                                             \
    typedef type owner; /* NOLINT(bugprone-macro-parentheses) */                                                \
    SATU_UNPACK members static const satu_record record = {.name = #type, .bytes = sizeof(owner), __VA_ARGS__}; \
    return &record;                                                                                             \
  }                                                                                                             \
  struct satu_record
#define SATU_UNPACK(...) __VA_ARGS__
#define SATU_MEMBER_LIST(...) (static const satu_member members[] = {__VA_ARGS__};)
#define SATU_STRUCT_FIELDS \
  .kind = SATU_RECORD_STRUCT, .members = members, .member_count = sizeof members / sizeof *members

// Up to eight members of one type.
#define SATU_OF(type, ...) SATU_OF_SOME(__VA_ARGS__, 8, 7, 6, 5, 4, 3, 2, 1, 0)(satu_record_of_##type, __VA_ARGS__)
#define SATU_OF_SOME(a, b, c, d, e, f, g, h, count, ...) SATU_OF_##count
#define SATU_OF_1(record, member) \
  { .name = #member, .type = (record), .offset = offsetof(owner, member), .bytes = sizeof(((owner *)0)->member) }
#define SATU_OF_2(record, member, ...) SATU_OF_1(record, member), SATU_OF_1(record, __VA_ARGS__)
#define SATU_OF_3(record, member, ...) SATU_OF_1(record, member), SATU_OF_2(record, __VA_ARGS__)
#define SATU_OF_4(record, member, ...) SATU_OF_1(record, member), SATU_OF_3(record, __VA_ARGS__)
#define SATU_OF_5(record, member, ...) SATU_OF_1(record, member), SATU_OF_4(record, __VA_ARGS__)
#define SATU_OF_6(record, member, ...) SATU_OF_1(record, member), SATU_OF_5(record, __VA_ARGS__)
#define SATU_OF_7(record, member, ...) SATU_OF_1(record, member), SATU_OF_6(record, __VA_ARGS__)
#define SATU_OF_8(record, member, ...) SATU_OF_1(record, member), SATU_OF_7(record, __VA_ARGS__)
#define SATU_ENDS_IN(of_type, member) \
  .flexible = {.name = #member, .type = satu_record_of_##of_type, .offset = offsetof(owner, member)}

#define SATU_RECORD(type, ...) \
  SATU_DEFINE_RECORD(satu_record_of_##type, type, SATU_MEMBER_LIST(__VA_ARGS__), SATU_STRUCT_FIELDS)
// For a struct with a flexible array: `end` is SATU_ENDS_IN(type of the elements, member).
#define SATU_FLEXIBLE_RECORD(type, end, ...) \
  SATU_DEFINE_RECORD(satu_record_of_##type, type, SATU_MEMBER_LIST(__VA_ARGS__), SATU_STRUCT_FIELDS, end)
#define SATU_SCALAR_RECORD(type, of_kind, on_board) \
  SATU_DEFINE_RECORD(satu_record_of_##type, type, (), .kind = SATU_RECORD_##of_kind, .board_bytes = (on_board))
#define SATU_DESCRIBE_OPAQUE(type, on_board, ...)                                                            \
  SATU_DEFINE_RECORD(satu_record_of_##type, type, (), .kind = SATU_RECORD_OPAQUE, .board_bytes = (on_board), \
                     __VA_ARGS__)
#else
#define SATU_RECORD_OF(type) NULL
#define SATU_RECORD(...) struct satu_record
#define SATU_FLEXIBLE_RECORD SATU_RECORD
#define SATU_SCALAR_RECORD SATU_RECORD
#define SATU_DESCRIBE_OPAQUE SATU_RECORD
#endif

#define SATU_ENUM_RECORD(type) SATU_SCALAR_RECORD(type, ENUM, 4)

// For the interpreter's own structs, which are never printed: their bytes on a 32-bit board, which its compiler checks.
// SATU_ENDS_IN may follow.
#define SATU_OPAQUE_RECORD(type, ...) SATU_CHECKED_OPAQUE(type, __VA_ARGS__, )
#define SATU_CHECKED_OPAQUE(type, on_board, ...)                                                              \
  _Static_assert(SATU_ON_HOST || sizeof(void *) != 4 || _Alignof(int64_t) != 8 || sizeof(type) == (on_board), \
                 "correct the size in the record of " #type);                                                 \
  SATU_DESCRIBE_OPAQUE(type, on_board, __VA_ARGS__)

typedef void *satu_pointer;
SATU_OPAQUE_RECORD(satu_pointer, 4);
SATU_SCALAR_RECORD(size_t, SIZE, 4);
SATU_SCALAR_RECORD(ptrdiff_t, SIGNED, 4);
SATU_SCALAR_RECORD(bool, UNSIGNED, 1);
SATU_SCALAR_RECORD(uint8_t, UNSIGNED, 1);
SATU_SCALAR_RECORD(int16_t, SIGNED, 2);
SATU_SCALAR_RECORD(uint16_t, UNSIGNED, 2);
SATU_SCALAR_RECORD(int, SIGNED, 4);
SATU_SCALAR_RECORD(int32_t, SIGNED, 4);
SATU_SCALAR_RECORD(uint32_t, UNSIGNED, 4);
SATU_SCALAR_RECORD(int64_t, SIGNED, 8);
SATU_SCALAR_RECORD(uint64_t, UNSIGNED, 8);
SATU_SCALAR_RECORD(float, REAL, 4);
SATU_SCALAR_RECORD(double, REAL, 8);
SATU_ENUM_RECORD(satu_type);

#endif
