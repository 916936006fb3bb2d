//! The fleet benchmarks at a tiny size, so that they still work when somebody needs them.

use muster_tests::simulated::bench;

#[tokio::test(flavor = "multi_thread")]
async fn the_fleet_benchmarks_reach_their_results() {
    let figures = [
        bench::hub(12, 6).await,
        bench::plan(12).await,
        bench::queries(12, 6).await,
        bench::hosted(2, 3).await,
    ];
    for figure in figures.iter().flatten() {
        println!("{}: {figure}", figure.work);
        assert!(figure.value > 0.0);
    }
}
