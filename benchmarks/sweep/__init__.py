"""Every public function and command, on tables of many shapes and sizes, beside its nearest peer."""
