"""What the sessions of one process share: the scheduler, the result cache and tab storage."""
