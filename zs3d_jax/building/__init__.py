"""What a building is made of: its walls, openings, stairs and slabs. Metres, in the upright frame."""
