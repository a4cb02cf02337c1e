extern "C" {
    fn mark();
}

mod shop {
    pub struct Cart(pub usize);

    impl Cart {
        #[inline(always)]
        fn inlined(&self) {
            unsafe { super::mark() }; // in calls::shop::Cart::inlined
        }

        #[inline(never)]
        pub fn apart(&self) -> usize {
            self.inlined(); // in calls::shop::Cart::apart
            self.0 + 1
        }
    }

    impl Clone for Cart {
        #[inline(never)]
        fn clone(&self) -> Cart {
            unsafe { super::mark() }; // in <calls::shop::Cart as core::clone::Clone>::clone
            Cart(self.0 + 2)
        }
    }

    #[inline(never)]
    pub fn generic<T>(value: T) -> T {
        unsafe { super::mark() }; // in calls::shop::generic
        value
    }
}

fn main() {
    unsafe { mark() }; // in calls::main
    let cart = shop::Cart(std::env::args().count());
    std::process::exit(shop::generic(cart.clone().apart()) as i32 - 4);
}
