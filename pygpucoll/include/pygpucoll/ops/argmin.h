// The position of the minimum.
#define LEAST_WINS
#include "argmax.h"
