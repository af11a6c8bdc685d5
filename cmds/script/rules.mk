# The assembler includes it, and lists no dependencies.
build/tool/cmds/script/run.o: $(srcdir)/cmds/script/runner.py
