// Parsing this takes as long as compiling a small file, so the build does it once.
#include <immintrin.h>
