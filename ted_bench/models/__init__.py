"""The saved model: prediction, storage, schema and migrations."""
