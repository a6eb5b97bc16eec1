#include "tests/doubles/ascend/aclnn.h"
