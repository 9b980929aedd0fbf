// Uses CPU in a function whose symbol is mangled.
#include "burn.h"

namespace shop {
template <typename T> struct Basket {
	FRAME void total(double length) { BURN(length); }
};
}

int main()
{
	shop::Basket<int>().total(0.3);
}
