LIBS_linux += -lmnl
