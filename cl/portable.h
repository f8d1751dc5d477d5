/* The only file that knows whether a C23 or an OpenCL C 1.2 compiler is reading it. */
#ifndef CISTERN_CL_PORTABLE_H
#define CISTERN_CL_PORTABLE_H

#ifdef __OPENCL_VERSION__
#pragma OPENCL FP_CONTRACT OFF
typedef char int8_t;
typedef uchar uint8_t;
typedef ushort uint16_t;
typedef int int32_t;
typedef uint uint32_t;
typedef long int64_t;
typedef ulong uint64_t;
#define CISTERN_GLOBAL __global
#else
#include <stdint.h>
#define CISTERN_GLOBAL
#endif

#endif
