"""From depth frames or point clouds to a closed, coloured surface. It needs Open3D."""
