//! One packet test, on each back end.

/// Makes two tests of each function that takes a `CloudBuilder`: `linuxbridge::NAME` and `ovn::NAME`.
macro_rules! on_both_backends {
    ($($test:ident),+ $(,)?) => {
        on_both_backends!(@ linuxbridge, baryon_lab::LinuxBridge, $($test),+);
        on_both_backends!(@ ovn, baryon_lab::Ovn, $($test),+);
    };
    (@ $module:ident, $backend:expr, $($test:ident),+) => {
        mod $module {$(
            #[test]
            fn $test() {
                baryon_lab::require_lab!();
                for (program, _) in baryon_lab::Backend::programs(&$backend) {
                    baryon_lab::require!(program);
                }
                super::$test(baryon_lab::Cloud::builder(crate::BARYON).backend($backend));
            }
        )+}
    };
}
