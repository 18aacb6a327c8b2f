// `delete` runs two variants of a virtual destructor, which are one call in the source.
// build: $CXX $SRC -o prog
// trace: -f node::~node
// expect: node::~node calls 7
// timed: node::~node() 7
#include "safety.h"

struct node {
	node *next;
	explicit node(node *following) : next(following)
	{
	}
	APART virtual ~node();
};

node::~node()
{
	nap();
	delete next;
}

int main()
{
	for (int i = 0; i < 2; i++) {
		node *volatile list = new node(new node(new node(nullptr)));
		delete list;
	}
	node local(nullptr);
}
