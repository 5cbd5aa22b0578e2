//! Prometheus' text format, as far as tests read it.

use std::collections::BTreeSet;

/// One scrape.
#[derive(Debug)]
pub struct Metrics(pub String);

impl Metrics {
    /// The sum of the series of `name` that have all of `labels`, or `None` if there is no such series.
    pub fn sum(&self, name: &str, labels: &[(&str, &str)]) -> Option<f64> {
        let samples = self.0.lines().filter_map(|line| line.strip_prefix(name)?.rsplit_once(' '));
        let has = |found: &str, (label, value): &(&str, &str)| {
            ['{', ','].iter().any(|before| found.contains(&format!("{before}{label}=\"{value}\"")))
        };
        samples
            .filter(|(found, _)| found.is_empty() || found.starts_with('{'))
            .filter(|(found, _)| labels.iter().all(|label| has(found, label)))
            .filter_map(|(_, value)| value.parse().ok())
            .reduce(|sum, value: f64| sum + value)
    }

    /// The names of the families: a histogram counts once.
    pub fn names(&self) -> BTreeSet<String> {
        let names = self.0.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next());
        names.map(str::to_owned).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sum_takes_only_the_named_family_and_labels() {
        let metrics = Metrics(
            "# TYPE up gauge\nup 1\nupdates 9\nw{a=\"x\",r=\"ok\"} 2\nw{a=\"y\",r=\"ok\"} 3\nw{ba=\"x\"} 4\n"
                .into(),
        );
        assert_eq!(metrics.sum("up", &[]), Some(1.0));
        assert_eq!(metrics.sum("w", &[("r", "ok")]), Some(5.0));
        assert_eq!(metrics.sum("w", &[("a", "x")]), Some(2.0));
        assert_eq!(metrics.sum("w", &[("a", "z")]), None);
        assert_eq!(Vec::from_iter(metrics.names()), ["up"]);
    }
}
