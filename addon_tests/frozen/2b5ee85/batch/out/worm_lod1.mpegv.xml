<?xml version='1.0' encoding='UTF-8'?>
<Avatar xmlns="urn:avaport:mpegv:1" ID="1" Name="Worm">
  <Appearance>
    <Body>
      <BodyHeight Unit="m">1.73</BodyHeight>
    </Body>
    <AppearanceResources>
      <AvatarURL>worm_lod1.mp4</AvatarURL>
    </AppearanceResources>
  </Appearance>
  <Animation>
    <SpecificActions>
      <Clip>Sway</Clip>
    </SpecificActions>
    <AnimationResources>
      <AnimationURL>worm_lod1.mp4</AnimationURL>
    </AnimationResources>
  </Animation>
  <Control>
    <BodyFeaturesControl>
      <OtherBones>
        <Bone>Bone0</Bone>
        <Bone>Bone1</Bone>
        <Bone>Bone2</Bone>
      </OtherBones>
    </BodyFeaturesControl>
    <FaceFeaturesControl/>
  </Control>
</Avatar>
<?avaport written="24206b60 262bcfe2 4645747e 6e2010fe 786493d1 a84b1552 c7470a42 d0577acb df4c25c4"?>
