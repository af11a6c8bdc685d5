# html.c includes the files of page/ through the assembler, which lists no dependencies.
build/tool/utils/export/html.o: $(addprefix $(srcdir)/,$(call find_files,utils/export/page,*.*))
