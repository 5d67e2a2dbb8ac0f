/* Calls the two modules by the rules of their headers, and holds each answer against C's own. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "model.h"
#include "tensors.h"

#define CHECK(condition) ((condition) ? (void)0 : (printf("failed: %s\n", #condition), exit(1)))
#define AT(memref, i) (memref).aligned[(memref).offset + (i) * (memref).strides[0]]

_Static_assert(sizeof((memref_1d_float *)0)->offset == sizeof(void *), "an index is as wide as a pointer");

int16_t report(int8_t byte, intptr_t count, bool bit, float scale) {
  return (int16_t)((byte + count + bit) * scale);
}

/* Mixes all magnitudes. */
static uint64_t draw(void) {
  static uint64_t state = 1;
  state = state * 6364136223846793005u + 1442695040888963407u;
  return state >> (state >> 20 & 63);
}

/* The nearest float that has this many digits and these exponents. */
static double nearest(double x, int digits, int least, int most) {
  int exponent;
  frexp(x, &exponent);
  int unit = (exponent < least ? least : exponent) - digits;
  double rounded = ldexp(nearbyint(ldexp(x, -unit)), unit);
  return fabs(rounded) >= ldexp(1, most) ? copysign(INFINITY, x) : rounded;
}

static void check_buffers(void) {
  float data[6] = {1, 2, 3, 4, 5, 6};
  memref_1d_float row = {data, data, 0, {3}, {1}};
  mlir_ciface_tensors_results t;
  _mlir_ciface_tensors(&t, &row);
  AT(t.result0, 2) += 100;
  AT(t.result3, 2) += 100;
  AT(t.result4, 2) += 100;
  CHECK(AT(t.result0, 2) == 106 && AT(t.result2, 2) == 6 && AT(t.result3, 2) == 103 && data[2] == 3);
  CHECK(AT(t.result4, 2) == 106 && t.result1 == -3 && t.result5 == 2.5);

  memref_2d_float matrix = {NULL, data, 0, {2, 3}, {3, 1}};
  mlir_ciface_memrefs_results m;
  _mlir_ciface_memrefs(&m, &matrix);
  memref_2d_float *unranked = m.result3.descriptor;
  data[1] = data[4] = data[5] = 0;
  AT(m.result1, 2) += 100;
  CHECK(AT(m.result0, 0) == 2 && AT(m.result0, 1) == 5 && AT(m.result1, 2) == 109);
  CHECK(m.result2.aligned[5] == 6 && m.result3.rank == 2 && unranked->aligned[5] == 6);

  intptr_t indexes[6] = {1, 2, 3, 4, 5, -6};
#if INTPTR_MAX == INT32_MAX
  memref_2d_int32 whole = {NULL, (void *)indexes, 0, {2, 3}, {3, 1}}, corner;
#else
  memref_2d_int64 whole = {NULL, (void *)indexes, 0, {2, 3}, {3, 1}}, corner;
#endif
  _mlir_ciface_corner(&corner, &whole);
  CHECK(corner.aligned[0] == 2 && corner.aligned[3] == -6);

  void *buffers[] = {t.result0.allocated, t.result2.allocated, t.result3.allocated, t.result4.allocated,
                     m.result0.allocated, m.result1.allocated, m.result2.allocated, unranked->allocated,
                     unranked,            corner.allocated};
  for (size_t i = 0; i < sizeof buffers / sizeof *buffers; i++) {
    for (size_t j = 0; j < i; j++) CHECK(buffers[i] != buffers[j]);
  }
  for (size_t i = 0; i < sizeof buffers / sizeof *buffers; i++) free(buffers[i]);
}

static void check_scalars(void) {
  float data[6] = {1, 2, 3, 4, 5, 6};
  memref_1d_float row = {data, data, 0, {6}, {1}};
  CHECK(_mlir_ciface_sum_four(&row, 1) == 14);
  CHECK(_mlir_ciface_low_byte(0x12345680) == -128);
  CHECK(_mlir_ciface_call_back(0x123456fd, -8, 2.5f) == -25);
  CHECK(_mlir_ciface_power(2, -3) == 0.125);
}

static void check_routines(void) {
  int64_t a = (int64_t)draw() * (draw() & 1 ? 1 : -1), b = (int64_t)draw() * (draw() & 1 ? 1 : -1);
  int32_t c = (int32_t)a, d = (int32_t)b;
  if (c != 0 && d != 0 && c != -1 && d != -1) {
    mlir_ciface_divide_results r;
    _mlir_ciface_divide(&r, a, b, c, d);
    CHECK(r.result0 == a / b && r.result1 == b % a && r.result4 == c / d && r.result5 == d % c);
    CHECK((uint64_t)r.result2 == (uint64_t)a / b && (uint64_t)r.result3 == (uint64_t)b % a);
    CHECK((uint32_t)r.result6 == (uint32_t)c / d && (uint32_t)r.result7 == (uint32_t)d % c);
  }

  volatile float single = (float)(b / 2) / 3;
  volatile double wide = (double)(uint64_t)b / 1.25;
  mlir_ciface_convert_results n;
  _mlir_ciface_convert(&n, a, single, wide);
  CHECK(n.result0 == (float)a && n.result1 == (double)a && n.result4 == (int64_t)single);
  CHECK(n.result2 == (float)(uint64_t)a && n.result3 == (double)(uint64_t)a);
  CHECK((uint64_t)n.result5 == (uint64_t)wide);

  wide = ldexp((double)a, draw() & 1 ? (int)(draw() % 64) - 60 : (int)(draw() % 300) - 180);
  single = (float)wide;
  mlir_ciface_narrow_results f;
  _mlir_ciface_narrow(&f, single, wide);
  CHECK(f.result0 == fabs(nearest(single, 11, -13, 16)));
  CHECK(f.result1 == -nearest(single, 8, -125, 128));
  CHECK(f.result2 == nearest(wide, 11, -13, 16));
  CHECK(f.result3 == nearest(wide, 8, -125, 128));
  _mlir_ciface_narrow(&f, NAN, NAN);
  CHECK(isnan(f.result0) && isnan(f.result1) && isnan(f.result2) && isnan(f.result3));
}

int main(void) {
  check_buffers();
  check_scalars();
  for (int round = 0; round < 20000; round++) check_routines();
  puts("all agree");
}
