/* The helper has no threads, exceptions or backtraces, and the C library's unwind tables are a tenth of its size. */
SECTIONS { /DISCARD/ : { *(.eh_frame) *(.gcc_except_table*) } } INSERT BEFORE .text;
