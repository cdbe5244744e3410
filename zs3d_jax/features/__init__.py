"""What describes a shape or a region: point networks, local geometry, pictures and their cache."""
