# These include the files of page/ through the assembler, which lists no dependencies.
build/tool/utils/view/html/document.o build/tool/utils/view/mermaid.o: \
	$(addprefix $(srcdir)/,$(call find_files,utils/view/page,*.*))
