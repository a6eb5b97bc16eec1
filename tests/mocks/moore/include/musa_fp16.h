#include "tests/doubles/cuda_language.h"
