# `make` builds ../build/findings.pdf from the committed files in generated/, with pdflatex alone.
# Each other target writes one part of generated/ again. Paths are absolute, or relative to this folder.
PYTHON ?= ../../.venv/bin/python
LATEX = TEXINPUTS=.:..: SOURCE_DATE_EPOCH=0 pdflatex -interaction=batchmode -halt-on-error -no-shell-escape \
	-output-directory=../build findings.tex >/dev/null || { grep -A3 '^!' ../build/findings.log; exit 1; }

.PHONY: pdf grading phase-c replies protocols token-cap grounding runs blame why

pdf:
	@command -v pdflatex >/dev/null || { echo "pdflatex is not installed: see docs/paper.md."; exit 1; }
	@mkdir -p ../build
	@$(LATEX)
	@$(LATEX)
	@echo "Wrote $(abspath ../build/findings.pdf)"

phase-c grading:
	$(PYTHON) generate.py $@ $(or $(FROM),$(error Set FROM to the two files that $@.tex names))

replies protocols token-cap grounding runs blame why:
	$(PYTHON) generate.py $@ "$(or $(FROM),$(error Set FROM to the output of the command in $@.tex))"
