name: napari-usseg
display_name: Ultrasound Segmentation
