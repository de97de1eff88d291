// Elementary functions made of basic IEEE arithmetic alone, so that tables built from them have the same bytes on every
// target, whatever its libm. They are slow, and good to about 1e-15 relative. NaN passes through.
#ifndef SATU_BASE_REAL_H
#define SATU_BASE_REAL_H

#define SATU_PI 3.14159265358979323846

double satu_exp(double x);
double satu_expm1(double x);
double satu_log(double x);
double satu_tanh(double x);
double satu_erf(double x);

#endif
