"""Files of events and catalogues, checked before anything is handed out."""
