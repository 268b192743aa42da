# The hello parser is compared with OpenSSL's.
$(BUILD)/unit/test_wire $(BUILD)/targets/hello: TEST_LIBS += -lssl -lcrypto
