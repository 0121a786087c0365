"""What is checked in each call. With no log to ask, doubt is settled by the answer that the call got."""
