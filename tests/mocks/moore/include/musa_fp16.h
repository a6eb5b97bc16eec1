#include "tests/mocks/cuda_language.h"
