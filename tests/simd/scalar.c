/* The kernels over scalar.h, which only processors other than x86-64 and arm64 are built with. */
#include "kernels.h"

#include <math.h>
#include <string.h>

#include "scalar.h"

#define KERNELS cnb_scalar_kernels
#define NAME "scalar"
#include "body.h"
