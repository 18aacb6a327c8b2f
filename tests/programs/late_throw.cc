// Built as a plugin: it throws across its host's callback, and catches further out.
static void fail()
{
	throw 1;
}

extern "C" int attempt(void (*callback)(void (*)()))
{
	try {
		callback(fail);
	} catch (int caught) {
		return caught;
	}
	return 0;
}
