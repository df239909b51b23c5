"""Writing and copying of bundles, the stored models that the runtime loads."""
