#include "tests/mocks/ascend/aclnn.h"
