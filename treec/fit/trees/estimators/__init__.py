"""scikit-learn classes, thin over `treec.fit.trees`. `treec` exports them by name."""
