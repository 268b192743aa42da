#include "../unit/wire_checks.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    check_dns(reader_of(data, size));
    return 0;
}
