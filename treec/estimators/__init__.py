"""scikit-learn classes, thin over `treec.learn`. `treec` exports them by name."""
