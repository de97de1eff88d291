#ifndef SATU_SIMD_WORD_H
#define SATU_SIMD_WORD_H

// The bytes of one lane of a vector.
#define SATU_WORD 4

#endif
