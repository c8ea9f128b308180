"""Clone, download and build what a study's models need, for `ttsgauge setup`."""
