/* The programs read registers by number, and CO-RE finds every other field by its name. So the
 * generated types serve here too. */
#pragma once

#include "../x86_64/vmlinux.h"
