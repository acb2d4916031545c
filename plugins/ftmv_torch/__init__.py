"""ConvNets with cropped training, as ftmv methods. torch is imported when one is first trained."""
