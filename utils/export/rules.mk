# These include the files of page/ through the assembler, which lists no dependencies.
build/tool/utils/export/html.o build/tool/utils/export/mermaid.o: \
	$(addprefix $(srcdir)/,$(call find_files,utils/export/page,*.*))
