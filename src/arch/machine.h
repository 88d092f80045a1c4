/* The numbers and layouts of the processor that tprof is built for. */
#pragma once

#ifdef __aarch64__
#include "arch/arm64/machine.h"
#else
#include "arch/x86_64/machine.h"
#endif
