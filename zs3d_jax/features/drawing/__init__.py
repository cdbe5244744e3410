"""Pictures of a shape, drawn with numpy alone: no OpenGL, display or compiler."""
