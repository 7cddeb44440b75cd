name: napari-usseg
display_name: Ultrasound Segmentation
categories: [Segmentation, Annotation, Measurement, IO, Dataset]
contributions:
  commands:
    - id: napari-usseg.exam
      title: Analyse an ultrasound exam
      python_name: napari_usseg.plugin.contributions:ExamWidget
    - id: napari-usseg.segment
      title: Segment ultrasound
      python_name: napari_usseg.plugin.contributions:SegmentWidget
    - id: napari-usseg.train
      title: Train an ultrasound prior
      python_name: napari_usseg.plugin.contributions:TrainWidget
    - id: napari-usseg.mixture
      title: Estimate the speckle mixture (ICE)
      python_name: napari_usseg.plugin.contributions:MixtureWidget
    - id: napari-usseg.start
      title: Place a start contour
      python_name: napari_usseg.plugin.contributions:StartWidget
    - id: napari-usseg.snake
      title: Multiscale snake
      python_name: napari_usseg.plugin.contributions:SnakeWidget
    - id: napari-usseg.variational
      title: Variational segmentation
      python_name: napari_usseg.plugin.contributions:VariationalWidget
    - id: napari-usseg.echo_cine
      title: Echocardiogram (cine)
      python_name: napari_usseg.plugin.contributions:echo_cine
    - id: napari-usseg.beating_ventricle
      title: Beating ventricle phantom
      python_name: napari_usseg.plugin.contributions:beating_ventricle
    - id: napari-usseg.pulsing_vessel
      title: Pulsing vessel phantom
      python_name: napari_usseg.plugin.contributions:pulsing_vessel
    - id: napari-usseg.speckle_phantom
      title: Speckle phantom
      python_name: napari_usseg.plugin.contributions:speckle_phantom
    - id: napari-usseg.read
      title: Open an ultrasound scan
      python_name: napari_usseg.plugin.contributions:get_reader
    - id: napari-usseg.open_folder
      title: Open a folder of ultrasound frames...
      python_name: napari_usseg.plugin.contributions:open_folder
    - id: napari-usseg.read_study
      title: Open an ultrasound study
      python_name: napari_usseg.plugin.contributions:get_study_reader
    - id: napari-usseg.write_labels
      title: Save a mask that overlays its scan
      python_name: napari_usseg.plugin.writers:write_labels
    - id: napari-usseg.write_shapes
      title: Save outlines
      python_name: napari_usseg.plugin.writers:write_shapes
  widgets:
    - {command: napari-usseg.exam, display_name: Exam}
    - {command: napari-usseg.segment, display_name: Segment}
    - {command: napari-usseg.train, display_name: Train prior}
    - {command: napari-usseg.mixture, display_name: ICE mixture}
    - {command: napari-usseg.start, display_name: Start contour}
    - {command: napari-usseg.snake, display_name: Multiscale snake}
    - {command: napari-usseg.variational, display_name: Variational}
  menus:
    napari/layers/segment:
      - command: napari-usseg.exam
      - command: napari-usseg.segment
      - command: napari-usseg.train
      - command: napari-usseg.mixture
      - command: napari-usseg.start
      - command: napari-usseg.snake
      - command: napari-usseg.variational
    napari/layers/track:
      - command: napari-usseg.exam
    napari/layers/measure:
      - command: napari-usseg.exam
    napari/file/io_utilities:
      - command: napari-usseg.open_folder
  sample_data:
    - {key: echo, display_name: Echocardiogram (cine), command: napari-usseg.echo_cine}
    - {key: ventricle, display_name: Beating ventricle phantom, command: napari-usseg.beating_ventricle}
    - {key: vessel, display_name: Pulsing vessel phantom, command: napari-usseg.pulsing_vessel}
    - {key: phantom, display_name: Speckle phantom, command: napari-usseg.speckle_phantom}
  readers:
    - command: napari-usseg.read
      # Accepting folders would claim every folder, zarr included; plugin/__init__.py offers
      # the reader for folders of frames alone.
      accepts_directories: false
      filename_patterns: [
        "*.dcm", "*.dicom", "*.nii", "*.nii.gz", "*.mha", "*.mhd", "*.nrrd", "*.nhdr",
        "*.avi", "*.mp4", "*.mov", "*.m4v", "*.png", "*.jpg", "*.jpeg", "*.bmp", "*.tif", "*.tiff",
        "*.gif", "*.apng", "*.webp", "*.ima", "*.dic", "*.dc3",
        # DICOM named by its UID or a number
        "*.[0-9]", "*.[0-9][0-9]", "*.[0-9][0-9][0-9]", "*[0-9][0-9][0-9][0-9]",
        # DICOM without an extension. A glob can only say so for each length of name.
        "[!.]", "[!.][!.]", "[!.][!.][!.]", "[!.][!.][!.][!.]", "[!.][!.][!.][!.][!.]",
        "[!.][!.][!.][!.][!.][!.]", "[!.][!.][!.][!.][!.][!.][!.]",
        "[!.][!.][!.][!.][!.][!.][!.][!.]", "[!.][!.][!.][!.][!.][!.][!.][!.][!.]",
        "[!.][!.][!.][!.][!.][!.][!.][!.][!.][!.]", "[!.][!.][!.][!.][!.][!.][!.][!.][!.][!.][!.]",
        "*[!.][!.][!.][!.][!.][!.][!.][!.][!.][!.][!.][!.]",
      ]
    - command: napari-usseg.read_study
      filename_patterns: ["*.usstudy"]
  writers:
    - command: napari-usseg.write_labels
      display_name: Mask on its scan
      layer_types: [labels]
      filename_extensions: [.nii.gz, .nii, .mha, .nrrd, .tif, .tiff, .png]
    - command: napari-usseg.write_shapes
      display_name: Outlines (CSV or ImageJ ROIs)
      layer_types: [shapes]
      filename_extensions: [.csv, .zip, .roi]
