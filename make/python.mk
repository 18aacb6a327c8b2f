# The interpreters and Python packages that the tests run, each in a conda-forge environment.
# 3.8 is there to be refused; a t marks a build without the GIL.
PYTHON_VERSIONS := 3.8 3.9 3.10 3.11 3.12 3.13 3.13t 3.14 3.14t 3.15
PYTHON_ENVIRONMENTS = $(PYTHON_VERSIONS:%=$(TOOLS)/python/%/ready) $(TOOLS)/gunicorn/ready \
	$(TOOLS)/py-spy/ready

deps: $(call wanted_by,test,$(if $(CONDA),$(PYTHON_ENVIRONMENTS)))

$(TOOLS)/python/%t/ready:
	$(call conda_create,python=$* python-freethreading)

$(TOOLS)/python/%/ready:
	$(call conda_create,python=$*)

$(TOOLS)/gunicorn/ready:
	$(call conda_create,python=3.12 gunicorn greenlet)

tidy/tests/programs/python_%: TIDY_FLAGS = -std=gnu11 -Iuser -Iinclude \
	$(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags python3-embed))
