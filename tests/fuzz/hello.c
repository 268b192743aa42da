#include "../unit/openssl_hello.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    check_hello_against_openssl(reader_of(data, size));
    return 0;
}
