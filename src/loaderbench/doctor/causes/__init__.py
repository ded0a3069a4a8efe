"""Each cause that `doctor` knows has a module here, with its symptom, detector and fix."""
