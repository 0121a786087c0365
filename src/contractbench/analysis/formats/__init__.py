"""Tables as text. Every format escapes every cell, since names and errors can hold anything."""
