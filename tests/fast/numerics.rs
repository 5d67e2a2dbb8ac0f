//! The sums that the figures of quantization rest on.

use passwalk::numerics::{Slice, slices};

#[test]
fn each_slice_has_the_sums_and_ends_of_its_own_finite_values() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..200 {
        let shape =
            Vec::from_iter((0..random.usize(1..5)).map(|_| [1, 2, 3, 17][random.usize(..4)]));
        // Small whole numbers make every sum exact, whatever its order.
        let mut value = |_| if random.u8(..30) == 0 { f32::NAN } else { random.i8(-4..5).into() };
        let count = shape.iter().product::<u64>();
        let [real, stand_in]: [Vec<f32>; 2] =
            [(); 2].map(|()| (0..count).map(&mut value).collect());

        let mut expected =
            Vec::from_iter(shape.iter().map(|&size| vec![Slice::default(); size as usize]));
        for (mut at, (&real, &stand_in)) in real.iter().zip(&stand_in).enumerate() {
            let (signal, noise) = (real * real, (real - stand_in).powi(2));
            for axis in expected.iter_mut().rev().filter(|_| noise.is_finite()) {
                let size = axis.len();
                axis[at % size].add(&Slice {
                    signal,
                    noise,
                    real: [real; 2],
                    stand_in: [stand_in; 2],
                });
                at /= size;
            }
        }
        assert_eq!(format!("{:?}", slices(&real, &stand_in, &shape)), format!("{expected:?}"));
    }
}
