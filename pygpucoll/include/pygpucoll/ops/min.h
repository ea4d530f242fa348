// The minimum.
#define LEAST_WINS
#include "max.h"
