"""Times compiled predictors beside their peers: python -m benchmarks.predict --help"""
