"""MetalLB. A pool counts its addresses, and older releases write no status at all."""

IPAddressPool = applied
